"""The routes under /api. Each file lists its own, and the OpenAPI document is drawn from those."""
