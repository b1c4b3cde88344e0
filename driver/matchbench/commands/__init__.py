"""What each subcommand does. Each function takes its arguments and returns the exit status."""
