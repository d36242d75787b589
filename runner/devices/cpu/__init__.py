"""The cpu device: PTX compiled for the host, with every access checked."""
