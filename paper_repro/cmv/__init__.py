"""ChangeMyView: do discovered features predict which reply changed the poster's mind?"""
