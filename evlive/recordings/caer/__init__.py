"""libcaer's packets, and the files that hold them as they are: AEDAT 3, DDD17 and DDD20."""
