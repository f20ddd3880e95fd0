"""Every command, with its menu, key and tool tip: one module for each menu."""
