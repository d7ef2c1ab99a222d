"""The algorithms behind RaggedTensor, on row partitions and flat values."""
