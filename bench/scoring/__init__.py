"""The parts of bench/scoreboard."""
