"""From batches to a posterior of the balance."""
