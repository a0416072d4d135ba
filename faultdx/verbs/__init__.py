"""One typed function a verb, under both the command line and `faultdx.<verb>`."""
