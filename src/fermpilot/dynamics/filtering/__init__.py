"""The one filter, with its one treatment of outliers."""
