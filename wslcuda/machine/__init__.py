"""The probe's evidence, read into a Machine."""
