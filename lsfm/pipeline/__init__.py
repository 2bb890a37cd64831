"""Running steps over many scans: in parallel, resumably, and past any one failure."""
