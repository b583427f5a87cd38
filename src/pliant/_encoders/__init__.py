"""Models, and the runtimes that run them. `encoder.Encoder` is the way in."""

from pliant._encoders.privacy import silence_hub

silence_hub()  # before any module here can import a library that reads the switches
