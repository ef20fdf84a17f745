"""The relationship matrix: its rows from packed calls, and the files of GCTA and PLINK that hold one."""
