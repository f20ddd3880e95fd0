"""What the viewer writes: raw recordings, snapshots, strips and exports."""
