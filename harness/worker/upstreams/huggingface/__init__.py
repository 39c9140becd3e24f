"""The speech encoders of transformers: their table, front ends, tensors and PEFT adapters."""
