"""Times the stages and the whole way, against references taken in the same run."""
