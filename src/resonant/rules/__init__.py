"""Rules: their meaning, their language, lists of them that run alone, and exports."""
