"""What `precast test` runs, and the comparison that `precast verify` shares with it."""
