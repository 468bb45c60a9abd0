"""What a process tells its operator: metrics, health and logs."""
