def scale(n):
    factor = 3  # @scale
    return n * factor  # @scaled
