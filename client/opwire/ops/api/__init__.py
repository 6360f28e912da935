"""What turns an op's definition into a class like ND4J's, a request and a catalogue entry."""
