"""What runs in the launcher's descendants: the fork server, one keeper for each job, and that job's tasks."""
