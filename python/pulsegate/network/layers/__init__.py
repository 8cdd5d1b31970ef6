"""What layers compute. Each operation does it twice: in float64, and as integer stages."""
