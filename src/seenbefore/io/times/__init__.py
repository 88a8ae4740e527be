"""What the times of rows mean, and what their order says. Nothing here knows the model."""
