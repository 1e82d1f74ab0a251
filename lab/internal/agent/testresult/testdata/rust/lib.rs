/// ```
/// assert_eq!(sample::two(), 3);
/// ```
pub fn two() -> u32 { 2 }

#[cfg(test)]
mod tests {
    #[test]
    fn passes() { println!("stale, but fine"); }
    #[test]
    fn fails() { println!("about to"); assert_eq!(super::two(), 1); }
    #[test]
    #[ignore = "slow"]
    fn ignored() {}
    #[test]
    #[should_panic]
    fn panics() { panic!("wanted"); }
    #[test]
    fn errs() -> Result<(), String> { Err("stale pane".into()) }
}
