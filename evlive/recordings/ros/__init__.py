"""ROS 1 and ROS 2 bags. No ROS installation is needed."""
