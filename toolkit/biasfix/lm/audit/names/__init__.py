"""Gender and race directions from given names (Jiang and Fellbaum, 2020)."""
