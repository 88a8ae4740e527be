"""One stream's state: its options, the kernel's memory, and the saved format."""
