"""The virtual rodent: its tasks, its gait, its agent and the networks trained on its view."""
