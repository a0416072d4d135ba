"""The built-in configs, shipped in the wheel as `faultdx.conf`."""
