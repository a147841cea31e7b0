"""Files of draws: that other tools read ours, and how fast each tool summarises them."""
