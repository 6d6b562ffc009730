expect 'word' word
expect 'two words' two-words
