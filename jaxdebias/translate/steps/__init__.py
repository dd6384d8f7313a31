"""The steps that every sentence goes through. `translate/pipeline.py` lists them in order."""
