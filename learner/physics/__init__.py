"""Physical constants, SIMD kernels and tube acoustics that the learner and inversion share."""
