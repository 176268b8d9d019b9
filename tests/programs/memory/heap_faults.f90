! Heap faults in Fortran. Usage: heap_faults CASE.
program heap_faults
  use mpi
  implicit none
  real(8), allocatable :: grid(:, :)
  real(8), pointer :: owner(:), alias(:)
  character(16) :: fault
  integer :: error, last

  call MPI_Init(error)
  call get_command_argument(1, fault)
  last = merge(11, 10, fault == 'write')
  allocate (grid(10, 10)) ! @grid
  grid(:, 1:9) = 1
  if (fault /= 'unset') grid(:, 10) = 1
  grid(1, last) = 2 ! @write
  print '(f0.1)', sum(grid) ! @unset
  allocate (owner(20), source=1d0) ! @owner
  alias => owner
  deallocate (owner) ! @deallocate
  if (fault == 'freed') alias(3) = 0 ! @freed
  if (fault == 'leak') call lose()
  deallocate (grid)
  call MPI_Finalize(error)
contains
  subroutine lose()
    integer :: i
    do i = 1, 10
      allocate (owner(20)) ! @lose
    end do
  end subroutine
end program
