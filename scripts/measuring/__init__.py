"""Side-by-side measurements of matchbench itself. They need only the standard library."""
