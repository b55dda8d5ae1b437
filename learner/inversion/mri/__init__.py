"""The `mri` tract: a GAN of real-time MRI images, and the airway that is measured in them."""
