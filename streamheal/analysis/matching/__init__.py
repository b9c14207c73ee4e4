"""Works out which real table each wrong name stands for, from all that its writer wrote."""
