"""Study administration: accounts, monitoring, listener review, deletion, exports and reports."""
