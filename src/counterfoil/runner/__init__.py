"""What `counterfoil run` does: check every row, then send the rows in slices."""
