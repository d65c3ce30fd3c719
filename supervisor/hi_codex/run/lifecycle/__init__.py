"""How a stretch of work starts and ends, and what people are told of its end."""
