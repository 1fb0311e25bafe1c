"""The parts that run the user's tests: two commands, and the scratch checkout that they share."""
