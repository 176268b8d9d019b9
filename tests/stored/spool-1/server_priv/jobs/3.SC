exit 6
