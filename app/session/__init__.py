"""The participant session, independent of HTTP: enrolment, steps, trials and responses."""
