"""What a fitted classifier holds, and how it predicts."""
