"""From a scan to its independent signals, each with its credible set.

A contig's signals depend only on the null model and on that contig's variants. So runs on single chromosomes
find what one run on all of them finds.
"""
