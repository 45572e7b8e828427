"""A first import map, written from the files alone, with a question wherever they leave a doubt."""
