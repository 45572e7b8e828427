"""The live loop: device, safety, journal and twin."""
