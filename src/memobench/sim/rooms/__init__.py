"""The kitchens of varied scenes: what they are drawn from, and the shapes and textures that show it."""
