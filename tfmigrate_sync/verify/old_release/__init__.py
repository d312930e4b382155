"""What runs inside the interpreter of --legacy-python. It may be Python 2.7, and has none of tfmigrate's packages."""
