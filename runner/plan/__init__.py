"""From a case to a plan: modules compiled, launches unrolled, arguments bound to signatures."""
