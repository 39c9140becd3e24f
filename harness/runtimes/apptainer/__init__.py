"""Jobs in Apptainer containers."""
