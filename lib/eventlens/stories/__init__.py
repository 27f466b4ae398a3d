"""Articles grouped into stories, with the mentions of each event merged across articles."""
