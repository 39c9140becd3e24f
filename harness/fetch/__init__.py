"""Everything that uses the network: downloads and the Hugging Face Hub."""
