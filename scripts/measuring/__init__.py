"""Side-by-side measurements of matchbench itself."""
