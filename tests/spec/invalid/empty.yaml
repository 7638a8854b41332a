#< this file is empty
