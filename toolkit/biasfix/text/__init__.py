"""Working with text: markup, sentences, languages, and swapping genders."""
