"""Cover letters written from known dials: which method recovers them?"""
